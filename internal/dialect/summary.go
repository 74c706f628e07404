package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"tollgate/agent"
)

// minTranscriptBytes is the least of a conversation that is worth summarising.
const minTranscriptBytes = 512

// summaryFixes shorten a call for a summary. The runtime asks for one by adding to the very conversation that is
// too long, so it could never succeed. First the system prompt and tools go, and then more and more of the middle.
func summaryFixes(d *Draft, p *Problem) []Fix {
	if !d.target.Summary || p.Code != agent.CodeContextLength || len(d.messages) < 2 {
		return nil
	}
	last := len(d.messages) - 1
	var transcript string
	if d.transcript == nil {
		transcript = transcriptOf(d.messages[:last])
	} else if transcript = cutMiddle(*d.transcript); len(transcript) < minTranscriptBytes {
		return nil
	}
	return []Fix{{Name: fmt.Sprintf("summarised %d bytes of the conversation", len(transcript)), apply: func(d *Draft) {
		d.transcript = &transcript
		d.messages = []fields{d.textMessage("user", "Our conversation so far:\n\n"+transcript), d.textMessage("assistant", "I have read it."), d.messages[last]}
		for _, name := range []string{"system", "instructions", "tools"} {
			delete(d.body, name)
		}
		d.dropEmptyTools()
	}}}
}

// The runtime's summary of a conversation quotes every prompt whole, the latest last.
const (
	summaryStart = "Some of the conversation history has been summarized"
	quoteStart   = "<user_message>"
)

// quoteFixes shorten the earlier prompts that a summary quotes. Without that, a conversation that is mostly
// prompts would be no shorter for having been compacted.
func quoteFixes(d *Draft, p *Problem) []Fix {
	if p.Code != agent.CodeContextLength {
		return nil
	}
	return []Fix{{Name: fmt.Sprintf("shortened the prompts that the summary quotes (step %d)", len(d.fixes)+1), apply: func(d *Draft) {
		for _, message := range d.messages {
			if message.text("role") == "user" && bytes.Contains(message["content"], []byte(summaryStart)) {
				shortenQuotes(message, "content")
				message.edit("content", func(part fields) bool { shortenQuotes(part, "text"); return true })
			}
		}
	}}}
}

func shortenQuotes(f fields, name string) {
	text := f.text(name)
	first, last := strings.Index(text, quoteStart), strings.LastIndex(text, quoteStart)
	if strings.HasPrefix(text, summaryStart) && last-first >= minTranscriptBytes {
		f.set(name, text[:first]+cutMiddle(cutMiddle(text[first:last]))+text[last:])
	}
}

func transcriptOf(messages []fields) string {
	var transcript strings.Builder
	for _, message := range messages {
		if !isInstruction(message) {
			writeTexts(&transcript, encode(message))
			transcript.WriteString("\n")
		}
	}
	return transcript.String()
}

// writeTexts writes what a reader would want of a message on any wire, which leaves out images and reasoning.
func writeTexts(to *strings.Builder, value json.RawMessage) {
	var text string
	var items []json.RawMessage
	switch {
	case len(value) == 0:
	case json.Unmarshal(value, &text) == nil:
		to.WriteString(text + "\n")
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			writeTexts(to, item)
		}
	default:
		f := fieldsOf(value)
		if f.has("role") {
			to.WriteString("[" + f.text("role") + "]\n")
		}
		for _, name := range []string{"name", "text", "content", "tool_calls", "function", "custom", "arguments", "output"} {
			writeTexts(to, f[name])
		}
		to.Write(f["input"])
	}
}

// cutMiddle keeps three fifths: the start, which has the task, and more of the end, which has the state of the work.
func cutMiddle(text string) string {
	fifth := len(text) / 5
	return strings.ToValidUTF8(text[:fifth]+"\n[Part of the conversation is left out here.]\n"+text[len(text)-2*fifth:], "")
}

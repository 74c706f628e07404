package copilot

import (
	"cmp"
	"regexp"

	sdk "github.com/github/copilot-sdk/go"

	"tollgate/agent"
)

// chatSections drop what is about tools, code changes and a terminal. The rules on content stay.
var chatSections = map[string]sdk.SectionOverride{
	sdk.SectionIdentity:            {Action: sdk.SectionActionRemove},
	sdk.SectionCodeChangeRules:     {Action: sdk.SectionActionRemove},
	sdk.SectionGuidelines:          {Action: sdk.SectionActionRemove},
	sdk.SectionToolInstructions:    {Action: sdk.SectionActionRemove},
	sdk.SectionRuntimeInstructions: {Action: sdk.SectionActionRemove},
	sdk.SectionLastInstructions:    {Action: sdk.SectionActionRemove},
}

// sessionContext names a folder that is not kept, by an id that differs between sessions and can change between turns.
var sessionContext = regexp.MustCompile(`(?s)<session_context>.*?</session_context>`)

var toolSections = map[string]sdk.SectionOverride{
	sdk.SectionRuntimeInstructions: {Transform: func(text string) (string, error) { return sessionContext.ReplaceAllString(text, ""), nil }},
}

// systemMessage has nothing that changes between turns or sessions, so that a provider's cache of the prompt's start is hit.
func (s settings) systemMessage() *sdk.SystemMessageConfig {
	switch {
	case s.replacePrompt:
		// The runtime refuses an empty one, and the relay drops a blank one.
		return &sdk.SystemMessageConfig{Mode: "replace", Content: cmp.Or(s.systemPrompt, " ")}
	case s.access == agent.AccessNone:
		return &sdk.SystemMessageConfig{Mode: "customize", Sections: chatSections, Content: s.systemPrompt}
	}
	return &sdk.SystemMessageConfig{Mode: "customize", Sections: toolSections, Content: environmentNotes(s.access) + s.systemPrompt}
}

// environmentNotes corrects what the runtime's own prompt says, or leaves out, of a session with tools.
func environmentNotes(access agent.Access) string {
	notes := "The working directory is " + insideWorkspace + ". Keep all files there: nothing else, the session folder included, is kept between prompts."
	if access == agent.AccessFull {
		notes += " A command started in async mode is stopped when you end your response. If you need its result, first wait for it with read_bash."
	}
	return "<sandbox>\n" + notes + "\n</sandbox>\n\n"
}

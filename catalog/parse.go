package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tollgate/internal/fault"
)

// Limits of an agent file.
const (
	MaxAgentBytes       = 512 << 10
	maxFrontMatterBytes = 64 << 10
	// Aliases of aliases multiply, so a few could fill the memory.
	maxAliases = 8
	maxDepth   = 32
)

var (
	frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n)(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\z)`)
	lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func invalid(format string, args ...any) *fault.Error {
	return fault.New(fault.Invalid, "invalid_agent", format, args...)
}

func invalidAt(line int, format string, args ...any) error {
	return invalid("line %d: "+format, append([]any{line}, args...)...).With("line", line)
}

func decodeText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", invalid("the file is not UTF-8 text; save it as UTF-8")
	}
	return lineEndings.Replace(string(data)), nil
}

// Parse reads an agent: a CLI .agent.md file, a cloud or IDE .md one, or if isJSON the SDK's form.
func Parse(data []byte, isJSON bool) (Definition, error) {
	if isJSON {
		return parseJSON(data)
	}
	return parseMarkdown(data)
}

func parseMarkdown(data []byte) (Definition, error) {
	mapping, body, err := splitFrontMatter(data)
	if err != nil {
		return Definition{}, err
	}
	d, err := define(mapping, body)
	if err == nil && d.Description == "" {
		err = invalid("description is required in the front matter: the model chooses agents by it").With("field", "description")
	}
	return d, err
}

func parseJSON(data []byte) (Definition, error) {
	text, err := decodeText(data)
	if err != nil {
		return Definition{}, err
	}
	var mapping map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := cmp.Or(json.Unmarshal([]byte(text), new(any)), decoder.Decode(&mapping)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return Definition{}, invalidAt(1+strings.Count(text[:syntax.Offset], "\n"), "broken JSON: %v", err)
		}
		return Definition{}, invalid("the body must be a JSON object")
	}
	d, err := define(mapping, "")
	if err == nil && d.Prompt == "" {
		err = invalid("prompt is required").With("field", "prompt")
	}
	return d, err
}

func splitFrontMatter(data []byte) (mapping map[string]any, body string, err error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, "", err
	}
	match := frontMatter.FindStringSubmatch(text)
	if match == nil {
		return nil, "", invalidAt(1, "the file must start with YAML front matter between two --- lines, with at least a description")
	}
	if len(match[2]) > maxFrontMatterBytes {
		return nil, "", invalid("the front matter is over the limit of %d KiB", maxFrontMatterBytes>>10)
	}
	linesBefore := strings.Count(match[1], "\n")
	tokens := lexer.Tokenize(match[2])
	if line := tooComplex(tokens); line > 0 {
		return nil, "", invalidAt(linesBefore+line, "the YAML is over the limit of %d aliases or %d levels", maxAliases, maxDepth)
	}
	if mapping, err = decodeYAML(tokens); err != nil {
		if broken, ok := errors.AsType[yaml.Error](err); ok && broken.GetToken() != nil {
			return nil, "", invalidAt(linesBefore+broken.GetToken().Position.Line, "broken YAML: %.200s", broken.GetMessage())
		}
		return nil, "", invalidAt(linesBefore+1, "broken YAML: %.200v", err)
	}
	if _, err := json.Marshal(mapping); err != nil {
		return nil, "", invalid("the front matter holds a value that JSON cannot: %v", err)
	}
	return mapping, text[len(match[0]):], nil
}

// decodeYAML keeps numbers as they are written: as a command's argument, 3.10 is not 3.1, nor 0755 493.
func decodeYAML(tokens token.Tokens) (mapping map[string]any, err error) {
	for _, t := range tokens {
		switch t.Type {
		case token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType, token.FloatType, token.InfinityType, token.NanType:
			t.Type = token.StringType
		}
	}
	file, err := parser.Parse(tokens, 0)
	if err == nil && len(file.Docs) > 0 && file.Docs[0].Body != nil {
		err = yaml.NodeToValue(file.Docs[0].Body, &mapping)
	}
	return mapping, err
}

// tooComplex returns the line on which the YAML passes a limit, or 0.
func tooComplex(tokens token.Tokens) (line int) {
	aliases, depth, onLine := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			line, onLine = t.Position.Line, 0
		}
		switch t.Type {
		case token.AliasType:
			aliases++
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth = max(depth-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			onLine++
		}
		if aliases > maxAliases || depth+onLine > maxDepth {
			return line
		}
	}
	return 0
}

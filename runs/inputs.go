package runs

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"tollgate/agent"
	"tollgate/internal/fault"
	"tollgate/internal/ids"
	"tollgate/internal/images"
)

// Limits on what comes with a prompt.
const (
	MaxAttachments     = 10
	MaxAttachmentBytes = 5 << 20
	MaxClientTools     = 128
	MaxClientToolBytes = 64 << 10
)

var (
	imageTypes    = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	validToolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`).MatchString
)

// Attachment is an image in base64, or as a data: URL.
type Attachment struct {
	Data string `json:"data"`
	Name string `json:"name,omitempty"`
	// MediaType is accepted and not trusted: the bytes decide.
	MediaType string `json:"media_type,omitempty"`
}

// DecodeImages checks and decodes attachments.
func DecodeImages(attachments []Attachment) ([]agent.Image, error) {
	if len(attachments) > MaxAttachments {
		return nil, fault.Field("attachments", "has %d images; the limit is %d", len(attachments), MaxAttachments)
	}
	var decoded []agent.Image
	for i, attachment := range attachments {
		field, encoded := fmt.Sprintf("attachments[%d]", i), attachment.Data
		if strings.HasPrefix(encoded, "data:") {
			_, encoded, _ = strings.Cut(encoded, ",")
		}
		data, err := base64.StdEncoding.DecodeString(encoded)
		mediaType := http.DetectContentType(data)
		switch {
		case err != nil:
			return nil, fault.Field(field+".data", "must be base64 or a data: URL; the gateway fetches no other URL")
		case len(data) > MaxAttachmentBytes:
			return nil, fault.New(fault.TooLarge, "attachment_too_large", "%s is %d bytes; the limit is %d MiB", field, len(data), MaxAttachmentBytes>>20)
		case !slices.Contains(imageTypes, mediaType):
			return nil, fault.Field(field, "must be a PNG, JPEG, GIF or WebP image, not %s; upload other files to the session's workspace", mediaType)
		}
		if err := errors.Join(images.Check(field, data), ids.CheckLabel(field+".name", attachment.Name)); err != nil {
			return nil, err
		}
		decoded = append(decoded, agent.Image{MediaType: mediaType, Data: data, Name: attachment.Name})
	}
	return decoded, nil
}

func checkClientTools(tools []agent.ClientTool) error {
	if len(tools) > MaxClientTools {
		return fault.Field("tools", "has %d tools; the limit is %d", len(tools), MaxClientTools)
	}
	for i, tool := range tools {
		field := fmt.Sprintf("tools[%d]", i)
		var schema map[string]any
		switch {
		case !validToolName(tool.Name):
			return fault.Field(field+".name", "must be 1 to 64 letters, digits, dashes or underscores")
		case slices.ContainsFunc(tools[:i], func(earlier agent.ClientTool) bool { return earlier.Name == tool.Name }):
			return fault.Field(field+".name", "repeats %q", tool.Name)
		case len(tool.Description)+len(tool.Parameters) > MaxClientToolBytes:
			return fault.Field(field, "is over the limit of %d KiB", MaxClientToolBytes>>10)
		case len(tool.Parameters) > 0 && json.Unmarshal(tool.Parameters, &schema) != nil:
			return fault.Field(field+".parameters", "must be a JSON Schema object")
		}
	}
	return nil
}

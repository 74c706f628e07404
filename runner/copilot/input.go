package copilot

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"sync"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"tollgate/agent"
)

func attachments(images []agent.Image) (blobs []sdk.Attachment) {
	for i, image := range images {
		blobs = append(blobs, &rpc.AttachmentBlob{
			Data: new(base64.StdEncoding.EncodeToString(image.Data)), MIMEType: image.MediaType,
			DisplayName: new(cmp.Or(image.Name, fmt.Sprintf("image-%d", i+1))),
		})
	}
	return blobs
}

// room is the long text that the caller has sent in one turn.
type room struct {
	mu     sync.Mutex
	text   string
	raised bool
}

// makeRoom lets a long prompt or tool result reach the model whole, unless the model's real limit is known.
func (t *turn) makeRoom(ctx context.Context, text string) error {
	s := t.session
	if len(text) < longPromptBytes || s.settings.contextTokens != 0 || s.settings.wire == agent.WireGitHub {
		return nil
	}
	t.room.mu.Lock()
	defer t.room.mu.Unlock()
	t.room.text, t.room.raised = t.room.text+text, true
	return s.runtime.call(ctx, startTimeout, func(ctx context.Context) error { return s.makeRoomFor(ctx, t.room.text) })
}

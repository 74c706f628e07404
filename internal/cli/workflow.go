package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"tollgate/internal/client"
	"tollgate/workflow"
)

const moduleFile = "extension.mjs"

// WorkflowCommand is `gateway workflow`.
type WorkflowCommand struct {
	Remote
	List   workflowList   `cmd:"" default:"withargs" help:"List the tenant's workflows."`
	Push   workflowPush   `cmd:"" help:"Upload a workflow's extension.mjs."`
	Start  workflowRun    `cmd:"" name:"run" help:"Run a workflow. Exits 0 if it completes; 1 if it pauses, reaches a limit, is cancelled or throws; 2 if it is not found or its arguments are bad; 130 if interrupted."`
	Resume workflowResume `cmd:"" help:"Resume a run that paused, reached a limit or was interrupted."`
}

type workflowList struct{}

func (workflowList) Run(ctx context.Context, r *Remote) error {
	api, err := r.asTenant()
	if err != nil {
		return err
	}
	return r.printList(fields("name", "updated_at", "description"), api.ListUnpaged(ctx, "/v1/workflows"))
}

type workflowPush struct {
	Path string `arg:"" help:"An extension.mjs, or its folder."`
	Name string `help:"The name that the module registers. Default: that of its folder."`
}

func (c *workflowPush) Run(ctx context.Context, r *Remote) error {
	api, err := r.asTenant()
	if err != nil {
		return err
	}
	file, err := filepath.Abs(c.Path)
	if info, statErr := os.Stat(file); statErr == nil && info.IsDir() {
		file = filepath.Join(file, moduleFile)
	}
	if err != nil {
		return err
	}
	stored, err := r.pushWorkflow(ctx, api, cmp.Or(c.Name, filepath.Base(filepath.Dir(file))), file)
	if err != nil {
		return r.exitForWorkflow(err)
	}
	return r.printObject(fields("name", "version", "description"), stored)
}

func (r *Remote) pushWorkflow(ctx context.Context, api *client.Client, name, file string) (json.RawMessage, error) {
	if info, err := os.Stat(file); err == nil && info.Size() > workflow.MaxModuleBytes {
		return nil, badArgument{fmt.Errorf("%s is over the limit of 1 MiB", file)}
	}
	source, err := os.ReadFile(file)
	if err != nil {
		return nil, badArgument{err}
	}
	stored, err := api.Do(ctx, client.Request{
		Method: http.MethodPut, Path: client.Path("/v1/workflows", name), Body: client.Upload{ContentType: "text/javascript", Data: source},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var read workflow.Workflow
	err = json.Unmarshal(stored, &read)
	for _, warning := range read.Warnings {
		note(r.term.Err, "warning: %s", warning)
	}
	return stored, err
}

// badArgument is a mistake in the command that is found on this side.
type badArgument struct{ error }

// exitForWorkflow gives exit code 2 to what is not found or badly asked, as `copilot workflow run` does.
func (r *Remote) exitForWorkflow(err error) error {
	problem, refused := errors.AsType[*client.Problem](err)
	if _, bad := errors.AsType[badArgument](err); bad || refused && (problem.Status == http.StatusBadRequest || problem.Status == http.StatusNotFound) {
		note(r.term.Err, "gateway: %v", err)
		return ExitCode(2)
	}
	return err
}

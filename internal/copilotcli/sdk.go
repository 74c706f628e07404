package copilotcli

import (
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// SDKVersion is that of the public package @github/copilot-sdk, which workflows import.
const SDKVersion = "1.0.15"

// The lock file pins the package and its dependencies by digest.
//
//go:embed sdk/package.json sdk/package-lock.json
var sdkManifest embed.FS

// SDKModules returns the node_modules folder that SetupSDK fills in a cache folder.
func SDKModules(dir string) string {
	return filepath.Join(dir, "copilot-sdk-"+SDKVersion, "node_modules")
}

// SetupSDK installs the package in a cache folder, unless it is there already. It runs no install script.
func SetupSDK(ctx context.Context, dir string, progress io.Writer) error {
	installed := func() bool { _, err := os.Stat(SDKModules(dir)); return err == nil }
	if installed() {
		return nil
	}
	lock, err := lockCache(ctx, dir, progress)
	if err != nil {
		return err
	}
	defer lock.Release()
	if installed() {
		return nil
	}
	work := filepath.Join(dir, "incomplete")
	defer os.RemoveAll(work)
	manifest, _ := fs.Sub(sdkManifest, "sdk")
	if err = os.RemoveAll(work); err == nil {
		err = os.CopyFS(work, manifest)
	}
	if err == nil {
		fmt.Fprintf(progress, "Downloading @github/copilot-sdk %s with npm\n", SDKVersion)
		// The optional packages are further copies of the runtime.
		install := exec.CommandContext(ctx, "npm", "ci", "--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir = work
		_, err = run(ctx, install)
	}
	if err == nil {
		err = publish(work, filepath.Dir(SDKModules(dir)))
	}
	if err != nil {
		return fmt.Errorf("install @github/copilot-sdk %s in %s: %w", SDKVersion, dir, err)
	}
	return nil
}

package local

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
)

// Build compiles the main package in dir for this machine, and returns the
// path of the binary, which it puts in the folder out.
func Build(ctx context.Context, dir, out string) (string, error) {
	binary, err := filepath.Abs(filepath.Join(out, "bootstrap"))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-buildvcs=false", "-buildmode=exe", "-o", binary, ".")
	cmd.Env = append(os.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	cmd.Stdout, cmd.Stderr = &output, &output
	kill, err := contain(cmd)
	if err != nil {
		return "", fmt.Errorf("build %s: %w", dir, err)
	}
	kill = sync.OnceFunc(kill)
	defer kill()
	defer context.AfterFunc(ctx, kill)()
	if err := cmd.Wait(); err != nil {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		return "", fmt.Errorf("build %s: %w\n%s", dir, err, bytes.TrimSpace(output.Bytes()))
	}
	return binary, nil
}

//go:build integration || aws

// Package verify_test uses sqskit as a user does, with the real tools. The
// targets in tools/verify.mk run it.
package verify_test

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// inCheckout returns the absolute path of a file of this repository.
func inCheckout(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../..", name))
	ok(t, err)
	return path
}

// run returns the standard output of a command that must succeed. It also works in a cleanup.
func run(t *testing.T, dir, name string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(name, args...) //nolint:noctx // the test's context ends before its cleanups
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return out
}

// samBuild builds the template in dir, and returns the folder of the artifacts.
func samBuild(t *testing.T, dir string) string {
	t.Helper()
	out := t.TempDir()
	run(t, dir, inCheckout(t, "tools/sam.sh"), "build", "--build-dir", out)
	return out
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

//go:build integration

package verify_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqskit/sqskit/internal/tool/local"
)

// clone returns a copy of what is committed, made through a git URL.
func clone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, "git", "clone", "--quiet", "--depth", "1", "file://"+inCheckout(t, "."), ".")
	return dir
}

func TestInstallCommand(t *testing.T) {
	for name, install := range map[string]string{
		"go install":   `GOBIN="$0" go install ./cmd/sqskit`,
		"built binary": `make build && mv bin/sqskit "$0"`,
	} {
		t.Run(name, func(t *testing.T) {
			source, home := clone(t), t.TempDir()
			run(t, source, "sh", "-ec", install, home)
			ok(t, os.RemoveAll(source)) // the binary must need nothing of it

			sqskit, project := filepath.Join(home, "sqskit"), filepath.Join(home, "shop")
			run(t, home, sqskit, "init", "shop")
			run(t, project, "go", "test", "./...")
			run(t, project, sqskit, "check")
			var got local.Summary
			ok(t, json.Unmarshal(run(t, project, sqskit, "run", "orders", "functions/orders/messages.jsonl", "--json"), &got))
			if got.Succeeded != 3 || got.Duplicates != 1 || got.Messages != 4 {
				t.Errorf("got %+v, want 3 of 4 messages to succeed, and 1 duplicate", got)
			}
		})
	}
}

func TestInstallLibrary(t *testing.T) {
	source, project := clone(t), t.TempDir()
	readme, err := os.ReadFile(filepath.Join(source, "README.md"))
	ok(t, err)
	_, section, _ := strings.Cut(string(readme), "\n## Use it in your project\n")

	run(t, project, "go", "mod", "init", "example.com/shop")
	ok(t, os.WriteFile(filepath.Join(project, "main.go"), []byte(firstBlock(t, string(readme), "go")), 0o600))
	t.Setenv("SQSKIT", source)
	run(t, project, "sh", "-ec", firstBlock(t, section, "sh"))

	bootstrap, err := local.Build(t.Context(), project, t.TempDir())
	ok(t, err)
	process, err := local.Program{ // Start returns once it asks Lambda for work
		Command: []string{bootstrap},
		Env:     local.Environment("http://127.0.0.1", map[string]string{"IDEMPOTENCY_TABLE": "jobs"}, nil),
		Output:  func(line string) { t.Log(line) },
	}.Start(t.Context())
	ok(t, err)
	process.Close()
}

func firstBlock(t *testing.T, markdown, language string) string {
	t.Helper()
	_, rest, _ := strings.Cut(markdown, "```"+language+"\n")
	code, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatalf("the README has no %s block where one is expected", language)
	}
	return code
}

package cli

import (
	"os"
	"strings"
	"testing"
)

func TestInitThenCheck(t *testing.T) {
	t.Chdir(t.TempDir())
	if code, _, stderr := offline(t, "check"); code != 1 || !strings.Contains(stderr, "template.yaml") {
		t.Errorf("check in an empty folder: exit %d: %s", code, stderr)
	}
	if code, _, stderr := offline(t, "init", "."); code != 0 {
		t.Fatalf("init: exit %d: %s", code, stderr)
	}
	if code, stdout, stderr := offline(t, "check"); code != 0 {
		t.Errorf("check: exit %d: %s%s", code, stdout, stderr)
	}
	if code, _, stderr := offline(t, "init", "."); code != 1 || !strings.Contains(stderr, "already exists") {
		t.Errorf("second init: exit %d: %s", code, stderr)
	}
}

func TestInitFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	if code, _, stderr := offline(t, "init", ".", "--terraform", "--module", "example.org/shop"); code != 0 {
		t.Fatalf("exit %d: %s", code, stderr)
	}
	if mod, err := os.ReadFile("go.mod"); !strings.HasPrefix(string(mod), "module example.org/shop\n") {
		t.Errorf("go.mod: %.40q, %v", mod, err)
	}
	if _, err := os.Stat("main.tf"); err != nil {
		t.Error(err)
	}
}

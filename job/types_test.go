package job_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheCompilerRefusesAWrongPayload(t *testing.T) {
	out, _ := exec.CommandContext(t.Context(), "go", "build", "./testdata/wrong").CombinedOutput()
	for _, line := range []string{"wrong.go:20:", "wrong.go:21:", "wrong.go:22:"} {
		if !strings.Contains(string(out), line) || !strings.Contains(string(out), "Refund") {
			t.Errorf("no error at %s\n%s", line, out)
		}
	}
	want(t, strings.Count(string(out), "wrong.go:"), "3")
}

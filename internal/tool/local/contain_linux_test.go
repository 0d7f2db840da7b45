package local

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// awaitEnd waits for the processes that the function named in its output.
func awaitEnd(t *testing.T, output string) {
	pids := regexp.MustCompile(`pids (\d+) (\d+)`).FindStringSubmatch(output)
	if pids == nil {
		t.Fatalf("no process ids in %q", output)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, pid := range pids[1:] {
		if until(ctx, func() (bool, error) {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			return len(stat) == 0 || strings.Contains(string(stat), ") Z "), nil
		}) != nil {
			t.Errorf("process %s is still running", pid)
		}
	}
}

func TestCloseEndsFunctionAndItsChild(t *testing.T) {
	t.Parallel()
	r := start(t, "Plain", Config{})
	r.send("hang")
	r.await("pids")
	r.ok(r.Close())
	awaitEnd(t, r.printed())
}

func TestBeingKilledEndsFunctionAndItsChild(t *testing.T) {
	t.Parallel()
	if os.Getenv("LOCAL_TEST_VICTIM") != "" {
		r := start(t, "Plain", Config{})
		r.send("hang")
		r.await("pids")
		fmt.Print(r.printed())
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed, or the test has gone
		return
	}
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "LOCAL_TEST_VICTIM="+plain)
	_, err := victim.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := victim.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	_ = victim.Process.Kill()
	_ = victim.Wait()
	awaitEnd(t, line)
}

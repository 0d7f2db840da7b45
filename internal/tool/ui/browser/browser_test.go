//go:build browser

// Package browser tests the review page in Chromium, through the built sqskit.
// It is a module of its own to keep the browser driver out of the library's.
//
//	make test-browser [TESTFLAGS=-screenshots=DIR]
package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	root   = "../../../.."
	orders = `{"order":"A-1","street":"971 Harbor Street","city":"Tucson","postalCode":"85701"}
{"order":"A-2","street":"</textarea><i>Mill Road</i>","city":"Raleigh","postalCode":"276","customer":9007199254740993}`
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")

// A carrier sells a label for a postal code of five characters.
type carrier struct {
	mu   sync.Mutex
	sold []string
}

func (c *carrier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o struct{ Order, Street, PostalCode string }
	if json.NewDecoder(r.Body).Decode(&o) != nil || len(o.PostalCode) != 5 {
		http.Error(w, "invalid postal code <i>"+o.PostalCode+"</i>", http.StatusUnprocessableEntity)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sold = append(c.sold, o.Order+" "+o.Street+" "+o.PostalCode)
}

// run starts "sqskit run --ui", and returns the page's address once the queue is empty.
func run(t *testing.T, carrierURL string) string {
	binary := filepath.Join(t.TempDir(), "sqskit")
	if out, err := exec.CommandContext(t.Context(), "go", "-C", root, "build", "-o", binary, "./cmd/sqskit").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), binary, "run", "labels", "--ui", "--env", "CARRIER_URL="+carrierURL)
	cmd.Dir, cmd.Stdin, cmd.Stdout = root, strings.NewReader(orders), t.Output()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") })
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("after Ctrl-C: %v", cmd.ProcessState)
		}
	})
	for lines := bufio.NewScanner(stderr); lines.Scan(); t.Log(lines.Text()) {
		if address, ok := strings.CutPrefix(lines.Text(), "Review page, until Ctrl-C: "); ok {
			return address
		}
	}
	t.Fatal("sqskit printed no address")
	return ""
}

func chromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1200, 800), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func TestBadOrderGoesFromTheDLQToSuccess(t *testing.T) {
	c := &carrier{}
	server := httptest.NewServer(c)
	defer server.Close()
	address := run(t, server.URL)
	ctx := chromium(t)

	// see acts, and waits for a page that has stopped refreshing, with the text and none of the user's markup.
	see := func(name, text string, action chromedp.Action[chromedp.Void]) {
		t.Helper()
		if err := chromedp.Do(ctx, action, chromedp.WaitVisible(`//main[contains(., "`+text+`")][not(//meta[@http-equiv])]`)); err != nil {
			t.Fatalf("%s, waiting for %q: %v", name, text, err)
		}
		if marked, err := chromedp.Run(ctx, chromedp.Evaluate[bool](`document.querySelector("i") != null`)); marked || err != nil {
			t.Errorf("%s: markup took effect: %v, %v", name, marked, err)
		}
		if *screenshots != "" {
			picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			if err = errors.Join(err, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600)); err != nil {
				t.Fatal(err)
			}
		}
	}
	click := func(selector string) chromedp.Action[chromedp.Void] { return chromedp.Click(chromedp.CSS(selector)) }
	// correct edits what the page shows, which must still have the big number.
	correct := func(from, to string) chromedp.Action[chromedp.Void] {
		const editor = chromedp.CSS("textarea")
		body, err := chromedp.Run(ctx, chromedp.Value(editor))
		if err != nil || !strings.Contains(body, "9007199254740993") || !strings.Contains(body, from) {
			t.Fatalf("the editor has %s, %v", body, err)
		}
		return chromedp.Steps(chromedp.SetValue(editor, strings.Replace(body, from, to, 1)), click("button.primary"))
	}

	see("overview", "invalid postal code <i>276</i>", chromedp.Navigate(address))
	see("letters", "1 shown", click("nav a[href=letters]"))
	see("letter", "Correct and redrive", click("td.key a"))
	see("typo", "not JSON, at line 5", correct(`"276"`, `"2760`))
	see("again", "died again", correct(`"2760`, `"2760"`))
	see("succeeded", "Its work is done", correct(`"2760"`, `"27601"`))
	see("calm", "No job is failing", click("nav a"))
	see("empty", "empty", click("nav a[href=letters]"))

	c.mu.Lock()
	defer c.mu.Unlock()
	if want := []string{"A-1 971 Harbor Street 85701", "A-2 </textarea><i>Mill Road</i> 27601"}; !slices.Equal(c.sold, want) {
		t.Errorf("the carrier sold %q", c.sold)
	}
}

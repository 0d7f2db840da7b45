package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqskit/sqskit/internal/tool/ops"
)

// asks gives cmd the flags of a command that can change much, for good.
func (f *targetFlags) asks(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.yes, "yes", false, "do not ask before working on a selection")
	return f.changes(cmd)
}

// confirm asks a question about what count finds, unless a flag has answered it.
func (f *targetFlags) confirm(cmd *cobra.Command, question, noun string, count func() (int, error)) error {
	if f.yes || f.dryRun {
		return nil
	}
	n, err := count()
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), question+" This cannot be undone. [y/N] ", ops.Plural(n, noun))
	typed := make(chan string, 1) // a read from the terminal can only be abandoned
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no line is a no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return context.Cause(cmd.Context())
	case answer := <-typed:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed; answer y, or add --yes")
		}
		return nil
	}
}

// A deed is the words for what a command does, as in "redrive", "Redrove" and "message".
type deed struct{ verb, past, noun string }

// report prints how far the work got, also when it then failed.
func (f *targetFlags) report(cmd *cobra.Command, d deed, out ops.Outcome, err error) error {
	if err != nil && out.Moved+len(out.Done)+len(out.Left) == 0 {
		return err
	}
	if len(out.Left) > 0 {
		err = errors.Join(fmt.Errorf("%s had to be left", ops.Plural(len(out.Left), d.noun)), err)
	}
	if f.json {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), out))
	}
	if out.DryRun {
		d.past = "Dry run: would " + d.verb
	}
	printOutcome(cmd.OutOrStdout(), d, out)
	return err
}

func printOutcome(w io.Writer, d deed, out ops.Outcome) {
	for _, h := range out.Done {
		if h.Queue == "" {
			printLine(w, "%s", h.Job)
		} else {
			printLine(w, "%s  %s  %s", cmp.Or(h.MessageID, "-"), h.Queue, cmp.Or(h.Job, "-"))
		}
	}
	for _, h := range out.Left {
		if h.Queue == "" {
			printLine(w, "%s is left: %s.", h.Job, h.Why)
		} else {
			printLine(w, "%s stays in %s: %s.", h.MessageID, h.Queue, h.Why)
		}
	}
	how := ""
	if out.Moved > 0 {
		how = fmt.Sprintf(", %d by SQS's move task", out.Moved)
	}
	printLine(w, "%s %s%s.", d.past, ops.Plural(out.Moved+len(out.Done), d.noun), how)
	if out.Moved > 0 {
		printLine(w, "A move task checks no job: one with an unsettled step, a bad body or an expired age comes back.")
	}
	printUnseen(w, out.Queues)
}

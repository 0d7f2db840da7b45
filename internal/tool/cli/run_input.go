package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sqskit/sqskit/internal/engine/codec"
	"github.com/sqskit/sqskit/internal/tool/local"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

func (f *runFlags) fileOptions() (opts msgfile.Options, err error) {
	opts = msgfile.Options{GroupBy: f.groupBy, As: msgfile.Reading(f.as)}
	if f.as != "" && opts.As != msgfile.Bodies && opts.As != msgfile.Messages {
		return opts, fmt.Errorf("--as %s: write %s or %s", f.as, msgfile.Bodies, msgfile.Messages)
	}
	if opts.Attributes, err = keyValues("attribute", f.attributes); err == nil && f.kind != "" {
		opts.Attributes[codec.KindAttribute] = f.kind
	}
	return opts, err
}

// noMessages is the error for an input that is missing or empty.
type noMessages struct{ error }

// readMessages reads run's input, which has at least one message: the file if
// there is one, else what is piped in, else the function's sample.
func readMessages(cmd *cobra.Command, cfg local.Config, file []string, opts msgfile.Options) (string, msgfile.File, error) {
	var name string
	var err error
	in := cmd.InOrStdin()
	switch {
	case len(file) > 0:
		name = file[0]
	case piped(in):
		name = "-"
	default:
		if name, err = sampleFile(cfg); err != nil {
			return "", msgfile.File{}, noMessages{err}
		}
	}
	if name == "-" {
		name = "standard input"
	} else {
		f, err := os.Open(name)
		if err != nil {
			return "", msgfile.File{}, err
		}
		defer f.Close()
		in = f
	}

	// A read from a pipe or a terminal cannot be interrupted, only abandoned.
	var read msgfile.File
	done := make(chan error, 1)
	go func() {
		var err error
		read, err = opts.Read(name, in)
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return "", msgfile.File{}, context.Cause(cmd.Context())
	case err = <-done:
	}
	if err == nil && len(read.Messages) == 0 {
		err = noMessages{fmt.Errorf("%s has no messages", name)}
	}
	return name, read, err
}

// piped reports whether in is anything but a terminal or the null device.
func piped(in io.Reader) bool {
	f, ok := in.(*os.File)
	if !ok {
		return true
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}

package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sqskit/sqskit/internal/tool/local"
	"github.com/sqskit/sqskit/internal/tool/msgfile"
	"github.com/sqskit/sqskit/internal/tool/sam"
)

// readMessages reads run's input, which has at least one message: the file if
// there is one, else what is piped in, else the function's sample.
func readMessages(cmd *cobra.Command, cfg local.Config, file []string, groupBy string) (string, []msgfile.Message, error) {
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
			return "", nil, err
		}
	}
	if name == "-" {
		name = "standard input"
	} else {
		f, err := os.Open(name)
		if err != nil {
			return "", nil, err
		}
		defer f.Close()
		in = f
	}

	// A read from a pipe or a terminal cannot be interrupted, only abandoned.
	var read []msgfile.Message
	done := make(chan error, 1)
	go func() {
		var err error
		read, err = msgfile.Read(name, in, groupBy)
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return "", nil, context.Cause(cmd.Context())
	case err = <-done:
	}
	if err == nil && len(read) == 0 {
		err = fmt.Errorf("%s has no messages", name)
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

func sampleFile(cfg local.Config) (string, error) {
	t, err := sam.Load(cfg.Template, sam.Options{Parameters: cfg.Parameters})
	if err != nil {
		return "", err
	}
	f, err := t.Function(cfg.Function)
	if err != nil {
		return "", err
	}
	dir, err := f.GoPackage()
	if err != nil {
		return "", err
	}
	sample := filepath.Join(dir, "messages.jsonl")
	if _, err := os.Stat(sample); err != nil {
		return "", fmt.Errorf("name a file of messages or pipe them in; there is no %s", sample)
	}
	return sample, nil
}

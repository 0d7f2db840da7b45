package local

import (
	_ "embed"
	"errors"
	"slices"
	"strings"

	"github.com/sqskit/sqskit/internal/tool/sam"
)

//go:embed default.yaml
var defaultYAML []byte

// defaultTemplate has one function, with a queue, a DLQ, a table and a clock.
func defaultTemplate(opts sam.Options, fifo bool) (*sam.Template, error) {
	if opts.Parameters = nil; fifo {
		opts.Parameters = map[string]string{"Suffix": ".fifo"}
	}
	return sam.Parse("the default template", defaultYAML, opts)
}

// Load returns the template and the function that a run of cfg would use.
func (cfg Config) Load(opts sam.Options) (*sam.Template, *sam.Function, error) {
	if cfg.Template == "" {
		if len(cfg.Parameters) > 0 {
			return nil, nil, errors.New("there is no template to take a parameter; set the function's variables with --env")
		}
		t, err := defaultTemplate(opts, cfg.FIFO)
		if err != nil {
			return nil, nil, err
		}
		return t, t.Functions[0], nil
	}
	opts.Parameters = cfg.Parameters
	t, err := sam.Load(cfg.Template, opts)
	if err != nil {
		return nil, nil, err
	}
	f, err := t.Function(cfg.Function)
	if err != nil {
		named := slices.DeleteFunc(slices.Clone(t.Functions), func(f *sam.Function) bool {
			return !strings.EqualFold(authorsName(t.Format, f.ID), strings.ReplaceAll(cfg.Function, "/", ""))
		})
		if len(named) == 1 {
			return t, named[0], nil
		}
	}
	return t, f, err
}

// authorsName returns a logical id without what the CDK or Serverless has added to it.
func authorsName(format sam.Format, id string) string {
	const hash = 8 // characters
	if format == sam.CDK && len(id) > hash {
		return id[:len(id)-hash]
	}
	return strings.TrimSuffix(id, "LambdaFunction")
}

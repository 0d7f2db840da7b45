package project

import (
	"strings"

	"github.com/sqskit/sqskit/internal/tool/sam"
)

// readPackage reads what "serverless package" wrote, and names functions by their keys in serverless.yml.
func readPackage(file string, opts Options) ([]*sam.Template, error) {
	t, err := sam.Load(file, opts.place(sam.Options{Parameters: opts.Parameters, Region: opts.Region}))
	if err != nil {
		return nil, err
	}
	t.Format = sam.Serverless
	names := map[string]string{}
	for _, f := range t.Functions {
		names[f.ID] = functionKey(f)
		for _, e := range f.Events {
			if _, queue, ok := strings.Cut(e.ID, "EventSourceMappingSQS"); ok {
				names[e.ID] = "sqs " + queue
			}
		}
	}
	rename(t, names)
	return []*sam.Template{t}, nil
}

// functionKey finds the key at the end of a function's name, SERVICE-STAGE-KEY,
// by the logical id that Serverless makes of it. It returns "" for a name of the user's own.
func functionKey(f *sam.Function) string {
	spell := strings.NewReplacer("-", "Dash", "_", "Underscore")
	for key, more := f.Name, true; more; _, key, more = strings.Cut(key, "-") {
		if strings.EqualFold(spell.Replace(key)+"LambdaFunction", f.ID) {
			return key
		}
	}
	return ""
}

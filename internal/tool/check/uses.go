package check

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"github.com/sqskit/sqskit/internal/tool/sam"
)

const tableVariable = "IDEMPOTENCY_TABLE"

// usesSqskit says how f is known to use sqskit, or returns "".
func usesSqskit(f *sam.Function, opts Options) string {
	for name := range f.Env.Value {
		if name == tableVariable || strings.HasPrefix(name, "SQSKIT_") {
			return "environment"
		}
	}
	if opts.UsesSqskit {
		return "flag"
	}
	if f.Pos.Line == 0 { // only a template says where the source is
		return ""
	}
	if dir, err := f.GoPackage(); err == nil && importsHandler(dir) {
		return "import"
	}
	return ""
}

// importsHandler reports whether the package in dir, without its tests, imports sqskit's handler.
func importsHandler(dir string) bool {
	entries, _ := os.ReadDir(dir) // what cannot be read shows no import
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.ImportsOnly)
		if err != nil {
			continue
		}
		for _, spec := range file.Imports {
			if strings.HasSuffix(strings.Trim(spec.Path.Value, "\"`"), "/sqskit/handler") {
				return true
			}
		}
	}
	return false
}

package sam

import (
	"cmp"
	goparser "go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// codeDir returns the folder of a function's source.
func codeDir(res Resource) Field[string] {
	key := "CodeUri"
	if res.Type == typeLambda {
		key = "Code"
	}
	uri := res.Properties.Get(key)
	dir := textField(uri, ".")
	if uri.kind == mapping || strings.HasPrefix(dir.Value, "s3://") ||
		res.Properties.Get("InlineCode").IsSet() || res.Properties.Get("PackageType").text == "Image" {
		return Field[string]{Err: &Error{uri.Pos, res.ID + " has no " + key + " that names a local folder"}, Pos: uri.Pos}
	}
	if dir.Err == nil && !filepath.IsAbs(dir.Value) {
		dir.Value = filepath.Join(filepath.Dir(res.Pos.File), strings.ReplaceAll(dir.Value, `\`, "/"))
	}
	return dir
}

// GoPackage returns the folder of the function's main package: for a makefile
// build the one that its target names, and otherwise CodeUri or, below that,
// Handler. It is relative to the working directory if the template's path is.
func (f *Function) GoPackage() (string, error) {
	if err := cmp.Or(f.codeDir.Err, f.buildMethod.Err); err != nil {
		return "", err
	}
	dir, method := f.codeDir.Value, cmp.Or(f.buildMethod.Value, f.runtime.Value)
	var candidates []string
	switch {
	case method == "makefile" || strings.HasPrefix(method, "provided"):
		candidates = f.makeTarget(dir)
	case method != "go1.x" && method != "":
		return "", &Error{f.Pos, f.ID + " is built for " + method + ", not for Go (BuildMethod go1.x or makefile)"}
	}
	for _, sub := range append(candidates, ".", f.handler.Value) {
		if pkg := filepath.Join(dir, sub); isMain(pkg) {
			return pkg, nil
		}
	}
	return "", &Error{f.codeDir.Pos, "found no Go main package for " + f.ID + " in " + dir}
}

// makeTarget returns the words of the recipe for build-ID that may be folders.
// A variable that is set with one word on one line is expanded.
func (f *Function) makeTarget(dir string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, "Makefile")) // without one there are no candidates
	var words []string
	vars := []string{`"`, "", "'", "", ";", "", "$*", f.ID, "$@", "build-" + f.ID}
	inTarget := false
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "\t") {
			if inTarget {
				words = append(words, strings.Fields(line)...)
			}
		} else if name, value, ok := strings.Cut(line, "="); ok {
			name, value = strings.Trim(name, " :?"), strings.TrimSpace(value)
			vars = append(vars, "$("+name+")", value, "${"+name+"}", value)
		} else if targets, _, ok := strings.Cut(line, ":"); ok {
			names := strings.Fields(targets)
			inTarget = slices.Contains(names, "build-"+f.ID) || slices.Contains(names, "build-%")
		}
	}
	expand := strings.NewReplacer(vars...)
	for i, word := range words {
		words[i] = expand.Replace(word)
		if strings.HasSuffix(words[i], ".go") {
			words[i] = filepath.Dir(words[i])
		}
	}
	return words
}

func isMain(dir string) bool {
	entries, _ := os.ReadDir(dir) // what is not a folder is not a package
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		if !strings.HasSuffix(e.Name(), ".go") {
			return false
		}
		file, err := goparser.ParseFile(token.NewFileSet(), filepath.Join(dir, e.Name()), nil, goparser.PackageClauseOnly)
		return err == nil && file.Name.Name == "main"
	})
}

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
	if res.Properties.Get("PackageType").text == "Image" {
		return Field[string]{Err: &Error{res.Pos, res.ID + " is a container image"}, Pos: res.Pos}
	}
	if uri.kind == mapping || strings.HasPrefix(dir.Value, "s3://") || res.Properties.Get("InlineCode").IsSet() {
		return Field[string]{Err: &Error{uri.Pos, res.ID + " has no " + key + " that names a local folder"}, Pos: uri.Pos}
	}
	if dir.Err == nil && !filepath.IsAbs(dir.Value) {
		dir.Value = filepath.Join(filepath.Dir(res.Pos.File), strings.ReplaceAll(dir.Value, `\`, "/"))
	}
	return dir
}

// GoPackage returns the folder of the function's main package: CodeUri or,
// below that, Handler. For a makefile build it is a guess from the recipe, fit
// for reading source but not for running it; see [Template.Code]. It is
// relative to the working directory if the template's path is.
func (f *Function) GoPackage() (string, error) {
	dir, method := f.codeDir.Value, cmp.Or(f.buildMethod.Value, f.runtime.Value)
	if err := cmp.Or(f.codeDir.Err, f.buildMethod.Err, f.checkLanguage(method)); err != nil {
		return "", err
	}
	var candidates []string
	if method == "makefile" || strings.HasPrefix(method, "provided") {
		candidates = f.makeTarget(dir)
	}
	if len(candidates) == 0 || slices.Contains(candidates, "build") { // "go build" may name no package
		candidates = append(candidates, ".", f.handler.Value)
	}
	for _, sub := range candidates {
		if pkg := filepath.Join(dir, sub); isMain(pkg) {
			return pkg, nil
		}
	}
	return "", &Error{f.codeDir.Pos, "found no Go main package for " + f.ID + " in " + dir}
}

func (f *Function) checkLanguage(method string) error {
	if method == "" || method == "go1.x" || method == "makefile" || strings.HasPrefix(method, "provided") {
		return nil
	}
	return &Error{f.Pos, f.ID + " is built for " + method + ", not for Go (BuildMethod go1.x or makefile)"}
}

// makeTarget returns the words of the recipe for build-ID that may be folders.
// A variable that is set with one word on one line is expanded.
func (f *Function) makeTarget(dir string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, "Makefile")) // without one there are no candidates
	var words []string
	vars := []string{`"`, "", "'", "", ";", "", "$*", f.res.ID, "$@", "build-" + f.res.ID}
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
			inTarget = slices.Contains(names, "build-"+f.res.ID) || slices.Contains(names, "build-%")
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

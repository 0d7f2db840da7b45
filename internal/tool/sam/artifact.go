package sam

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// A CodeKind is how a function's program comes to be.
type CodeKind int

// The kinds.
const (
	Source   CodeKind = iota // Path is a Go main package
	Make                     // make, run in Path, builds it
	Prebuilt                 // Path is a folder or a zip that holds it
)

// Code is what a deployment would ship for a function.
type Code struct {
	Kind             CodeKind
	Path             string
	Executable       string // the program's path in what is shipped
	Makefile, Target string // for Make
}

const bootstrap = "bootstrap"

// CodeAt returns the code that a user names by its path: a main package, or
// else a folder or a zip with a bootstrap.
func CodeAt(file string) (Code, bool) {
	if strings.HasSuffix(file, ".go") && isFile(file) {
		file = filepath.Dir(file)
	}
	if isMain(file) {
		return Code{Kind: Source, Path: file}, true
	}
	found := strings.HasSuffix(file, ".zip") && isFile(file) || isFile(filepath.Join(file, bootstrap))
	return Code{Kind: Prebuilt, Path: file, Executable: bootstrap}, found
}

// Code returns f's code by the rules of "sam build", or else what is there to be shipped as it is.
func (t *Template) Code(f *Function) (Code, error) {
	res := f.res
	method := cmp.Or(f.buildMethod.Value, f.runtime.Value)
	custom := strings.HasPrefix(method, "provided")
	if err := f.checkLanguage(method); err != nil {
		return Code{}, err
	}
	code := Code{Kind: Prebuilt, Path: f.codeDir.Value, Executable: bootstrap}
	if f.runtime.Value == "go1.x" {
		code.Executable = f.handler.Value
	}
	if asset := t.asset(res); asset != "" {
		code.Path = asset
		return code, nil
	}
	if err := cmp.Or(f.codeDir.Err, f.buildMethod.Err); err != nil {
		return Code{}, err
	}

	metadata := res.whole.Get("Metadata")
	beside := func(key, otherwise string) string {
		return cmp.Or(res.r.file(metadata.Get(key).text), otherwise)
	}
	makefile := filepath.Join(beside("ContextPath", code.Path), "Makefile")
	built := isFile(filepath.Join(code.Path, code.Executable))
	switch _, err := os.Stat(code.Path); {
	case err != nil:
		return Code{}, &Error{f.codeDir.Pos, "the code of " + f.ID + " is " + code.Path + ", which is not there; build it first"}
	case isFile(code.Path), boolField(metadata.Get("SkipBuild"), false).Value:
		return code, nil
	case method == "makefile", custom && isFile(makefile) && (!built || hasTarget(makefile, res.ID)):
		code.Kind, code.Makefile, code.Target = Make, makefile, "build-"+res.ID
		code.Path = beside("WorkingDirectory", beside("ProjectRootDirectory", code.Path))
		return code, nil
	case custom && built:
		return code, nil
	}
	pkg, err := f.GoPackage()
	if err != nil && built {
		return code, nil
	}
	return Code{Kind: Source, Path: pkg}, err
}

// asset returns what the CDK or Serverless would upload for a function, or "".
func (t *Template) asset(res Resource) string {
	if res.Properties.Get("PackageType").text == "Image" {
		return ""
	}
	names := []string{res.whole.Get("Metadata", "aws:asset:path").text}
	if key := res.Properties.Get("Code", "S3Key").text; key != "" && t.Format == Serverless {
		names = append(names, res.r.opts.Assets[key], path.Base(key))
	} else if key != "" {
		names = append(names, res.r.opts.Assets[key], "asset."+strings.TrimSuffix(key, ".zip"), "asset."+key)
	}
	for _, name := range names {
		if _, err := os.Stat(res.r.file(name)); err == nil {
			return res.r.file(name)
		}
	}
	return ""
}

func hasTarget(makefile, id string) bool {
	data, _ := os.ReadFile(makefile) // what cannot be read has none
	return regexp.MustCompile(`(?m)^([^\t#\n][^:\n]* )?build-(%|` + regexp.QuoteMeta(id) + `)[ :]`).Match(data)
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

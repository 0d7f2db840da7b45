package sam

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// onlyWatches reports whether a nested stack's template is a local file with
// only CloudWatch's resources. Those cannot change what becomes of a message.
func (t *Template) onlyWatches(props Value) bool {
	file := cmp.Or(props.Get("Location").text, props.Get("TemplateURL").text)
	if !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(t.File), file)
	}
	if _, read := t.watching[file]; !read {
		t.watching[file] = isMonitoring(file)
	}
	return t.watching[file]
}

func isMonitoring(file string) bool {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := readFile(file)
	if err != nil {
		return false
	}
	root, err := parse(file, data)
	if err != nil || root.Get("Transform").IsSet() || root.Get("Resources").kind != mapping {
		return false
	}
	for _, res := range root.Get("Resources").All() {
		if !strings.HasPrefix(res.Get("Type").text, "AWS::CloudWatch::") {
			return false
		}
	}
	return true
}

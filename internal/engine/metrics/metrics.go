// Package metrics names what the handler measures, and writes it in
// CloudWatch's embedded metric format, which needs no API call:
// https://docs.aws.amazon.com/AmazonCloudWatch/latest/monitoring/CloudWatch_Embedded_Metric_Format_Specification.html
package metrics

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sqskit/sqskit/retry"
)

// Every metric is in this namespace, with this one dimension.
const (
	Namespace = "sqskit"
	Dimension = "FunctionName"
)

// maxValues is the format's limit for one metric in one log event.
const maxValues = 100

// A Metric is a name and a unit. docs/telemetry.md says what each means.
type Metric struct{ name, unit string }

// The metrics, apart from [Failures].
var (
	Succeeded            = count("Succeeded")
	Skipped              = count("Skipped")
	Duplicates           = count("Duplicates")
	Retries              = count("Retries")
	Deferrals            = count("Deferrals")
	Dead                 = count("Dead")
	Repairs              = count("Repairs")
	CompensationFailures = count("CompensationFailures")
	Unrecorded           = count("Unrecorded")
	ToolkitErrors        = count("ToolkitErrors")
	BreakerOpen          = count("BreakerOpen")
	Attempts             = count("Attempts")
	Parked               = count("Parked")
	Woken                = count("Woken")
	ClockTicks           = count("ClockTicks")
	GatesShut            = count("GatesShut")
	KeysShut             = count("KeysShut")
	OldestWait           = Metric{"OldestWait", "Seconds"}
	Duration             = Metric{"Duration", "Milliseconds"}
	TimeToRecovery       = Metric{"TimeToRecovery", "Seconds"}
)

func count(name string) Metric { return Metric{name, "Count"} }

// Failures counts the failures of one class, as in "FailuresAuth".
func Failures(class retry.Class) Metric {
	return count("Failures" + strings.ToUpper(string(class[:1])) + string(class[1:]))
}

// A Set collects one invocation's metrics. The zero value is empty, and safe for concurrent use.
type Set struct {
	mu     sync.Mutex
	values map[Metric][]int64
}

// Count adds one to a total.
func (s *Set) Count(m Metric) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.values[m]) == 0 {
		s.add(m, 0)
	}
	s.values[m][0]++
}

// Observe adds a value to a distribution.
func (s *Set) Observe(m Metric, value int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(m, value)
}

func (s *Set) add(m Metric, value int64) {
	if s.values == nil {
		s.values = map[Metric][]int64{}
	}
	s.values[m] = append(s.values[m], value)
}

// Flush writes the set as one line, or more if a metric has too many values for one, and empties it.
func (s *Set) Flush(w io.Writer, function string) error {
	s.mu.Lock()
	values := s.values
	s.values = nil
	s.mu.Unlock()

	for len(values) > 0 {
		var definitions, fields []byte
		for _, m := range slices.SortedFunc(maps.Keys(values), func(a, b Metric) int { return strings.Compare(a.name, b.name) }) {
			n := min(len(values[m]), maxValues)
			definitions = append(definitions, `,{"Name":"`+m.name+`","Unit":"`+m.unit+`"}`...)
			fields = append(fields, `,"`+m.name+`":[`...)
			for _, v := range values[m][:n] {
				fields = append(strconv.AppendInt(fields, v, 10), ',')
			}
			fields[len(fields)-1] = ']'
			if values[m] = values[m][n:]; len(values[m]) == 0 {
				delete(values, m)
			}
		}
		_, err := fmt.Fprintf(w, `{"_aws":{"Timestamp":%d,"CloudWatchMetrics":[{"Namespace":%q,"Dimensions":[[%q]],"Metrics":[%s]}]},%[3]q:%[5]q%[6]s}`+"\n",
			time.Now().UnixMilli(), Namespace, Dimension, definitions[1:], strings.Map(printable, function), fields)
		if err != nil {
			return err
		}
	}
	return nil
}

// printable keeps a dimension to the ASCII that the format allows.
func printable(r rune) rune {
	if r <= ' ' || r > '~' {
		return '_'
	}
	return r
}

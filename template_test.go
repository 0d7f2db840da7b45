package sqskit

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sqskit/sqskit/handler"
	"github.com/sqskit/sqskit/handlertest"
	"github.com/sqskit/sqskit/internal/tool/sam"
	"github.com/sqskit/sqskit/retry"
)

// emitted runs jobs that end in every way, and returns the metrics that the
// handler wrote, each as "namespace dimension name".
func emitted(t *testing.T) map[string]bool {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) {
		stack := handlertest.New(t, func(ctx context.Context, class string) error {
			_, err := handler.Do(ctx, handler.Step[int]{
				Name:       "a",
				Run:        func(context.Context) (int, error) { return 0, nil },
				Compensate: func(context.Context, int) error { return errors.New("down") },
			})
			if err == nil && handler.JobFrom(ctx).Attempt == 1 {
				err = retry.Mark(retry.Class(class), errors.New("down"))
			}
			return err
		}, handler.Config[string]{
			Key: strings.TrimSpace, Breaker: &handler.Breaker{Failures: 100}, Metrics: &out, Logger: slog.New(slog.DiscardHandler),
		}, handlertest.Options{RepairQueue: true, Faults: handlertest.Faults{StoreErrors: 0.1, Duplicates: 1}})
		stack.Send("transient", "throttled", "timeout", "crash", "permanent", "auth", " ")
		stack.Drain()
	})

	names := map[string]bool{}
	for line := range strings.Lines(out.String()) {
		var event struct {
			AWS struct {
				CloudWatchMetrics []struct {
					Namespace  string
					Dimensions [][]string
					Metrics    []struct{ Name string }
				}
			} `json:"_aws"`
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		directive := event.AWS.CloudWatchMetrics[0]
		for _, m := range directive.Metrics {
			names[directive.Namespace+" "+strings.Join(directive.Dimensions[0], ",")+" "+m.Name] = true
		}
	}
	return names
}

func TestAlarmsAndDashboardUseMetricsThatAreEmitted(t *testing.T) {
	template, err := sam.Load("template.yaml", sam.Options{})
	if err != nil {
		t.Fatal(err)
	}
	text := func(v sam.Value) string {
		s, err := v.Text()
		if err != nil {
			t.Fatal(err)
		}
		return s
	}

	alarmed := map[string]bool{}
	for _, alarm := range template.OfType("AWS::CloudWatch::Alarm") {
		p := alarm.Properties
		alarmed[text(p.Get("Namespace"))+" "+text(p.Get("Dimensions").List()[0].Get("Name"))+" "+text(p.Get("MetricName"))] = true
		if len(p.Get("AlarmActions").List()) == 0 {
			t.Errorf("%s tells nobody", alarm.ID)
		}
	}
	if got, want := slices.Sorted(maps.Keys(alarmed)), []string{
		"AWS/SQS QueueName ApproximateAgeOfOldestMessage", "AWS/SQS QueueName ApproximateNumberOfMessagesVisible",
		"sqskit FunctionName BreakerOpen", "sqskit FunctionName FailuresAuth", "sqskit FunctionName Retries", "sqskit FunctionName ToolkitErrors",
	}; !slices.Equal(got, want) {
		t.Errorf("the alarms watch %q", got)
	}

	var dashboard struct {
		Widgets []struct{ Properties struct{ Metrics [][]string } }
	}
	body := text(template.OfType("AWS::CloudWatch::Dashboard")[0].Properties.Get("DashboardBody"))
	if err := json.Unmarshal([]byte(body), &dashboard); err != nil || len(dashboard.Widgets) == 0 {
		t.Fatalf("the dashboard has no widgets: %v", err)
	}
	used := alarmed
	for _, widget := range dashboard.Widgets {
		for _, m := range widget.Properties.Metrics {
			used[m[0]+" "+m[2]+" "+m[1]] = true
		}
	}
	known := emitted(t)
	for name := range used {
		if !strings.HasPrefix(name, "AWS/") && !known[name] {
			t.Errorf("the handler does not emit %s", name)
		}
	}
}

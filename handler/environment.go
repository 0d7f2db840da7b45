package handler

import (
	"log/slog"
	"os"
	"strings"

	"github.com/sqskit/sqskit/internal/engine"
	"github.com/sqskit/sqskit/internal/engine/tuning"
)

// environment is what a handler takes from the process's environment variables.
type environment struct {
	overrides   tuning.Overrides
	repairQueue string
	warnings    []string
}

func readEnvironment(client SQS) (environment, error) {
	variables := os.Environ()
	if kit, ok := client.(engine.Simulator); ok {
		variables = kit.Environ()
	}
	values := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	overrides, err := tuning.Read(func(name string) string { return values[name] })
	return environment{overrides, values["REPAIR_QUEUE_URL"], tuning.Unknown(variables)}, err
}

func (e environment) warn(logger *slog.Logger) {
	for _, warning := range e.warnings {
		logger.Warn(warning)
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/internal/tool/check"
	"github.com/sqskit/sqskit/internal/tool/sam"
	"github.com/sqskit/sqskit/retry"
)

// checkTimeout bounds the check of a deployed function; the SDK sets no limit.
const checkTimeout = 2 * time.Minute

type checkFlags struct {
	aws        awsFlags
	policy     policyFlags
	function   string
	parameters []string
	ignore     []string
	json       bool
}

func checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [TEMPLATE]",
		Short: "Find settings that lose or strand messages",
		Long: `Check a SAM or CloudFormation template, or a deployed function, for settings
that lose or strand messages. It exits with 1 if it finds any, or cannot check one.

A retry policy is in the code, where check cannot see it. It uses the function's
SQSKIT_* variables, then --attempts, --class-attempts and --backoff, then the default policy.`,
		Example: `  sqskit check
  sqskit check infra/template.json --parameter Stage=prod --attempts 5
  sqskit check --function shop-labels --ignore filter`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), cmd.OutOrStdout(), args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.function, "function", "", "check this deployed function (a name, NAME:ALIAS or ARN) instead of a template")
	flags.StringArrayVar(&f.parameters, "parameter", nil, "set a template parameter, as `NAME=VALUE` (repeatable)")
	flags.StringSliceVar(&f.ignore, "ignore", nil, "leave out the findings of these `rules`")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	f.policy.register(flags)
	f.aws.register(flags)
	return cmd
}

func (f *checkFlags) run(ctx context.Context, out io.Writer, args []string) error {
	policy, err := f.policy.parse()
	if err != nil {
		return err
	}
	for _, rule := range f.ignore {
		if !slices.Contains(check.Rules(), check.Rule(rule)) {
			return fmt.Errorf("--ignore: no rule %q; the rules are %v", rule, check.Rules())
		}
	}
	var report check.Report
	switch {
	case f.function == "":
		report, err = f.template(args, policy)
	case len(args)+len(f.parameters) > 0:
		err = errors.New("--function checks a deployed function, so it takes no template and no --parameter")
	default:
		report, err = f.deployed(ctx, policy)
	}
	if err != nil {
		return err
	}
	report.Findings = slices.DeleteFunc(report.Findings, func(found check.Finding) bool {
		return slices.Contains(f.ignore, string(found.Rule))
	})

	if !f.json {
		printCheckReport(out, report)
	} else if err := printJSON(out, report); err != nil {
		return err
	}
	if len(report.Findings) == 0 {
		return nil
	}
	count := map[check.Severity]int{}
	for _, found := range report.Findings {
		count[found.Severity]++
	}
	return fmt.Errorf("check failed (errors: %d, warnings: %d, unknown: %d)", count[check.Error], count[check.Warning], count[check.Unknown])
}

func (f *checkFlags) template(args []string, policy retry.Policy) (check.Report, error) {
	parameters, err := keyValues("parameter", f.parameters)
	if err != nil {
		return check.Report{}, err
	}
	file, err := sam.Find()
	if len(args) == 1 {
		file = args[0]
	} else if err != nil {
		return check.Report{}, fmt.Errorf("%w; name a template, or a deployed function with --function", err)
	}
	t, err := sam.Load(file, sam.Options{Region: f.aws.region, Parameters: parameters})
	if err != nil {
		return check.Report{}, err
	}
	return check.Template(t, policy)
}

func (f *checkFlags) deployed(ctx context.Context, policy retry.Policy) (check.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cfg, err := f.aws.load(ctx)
	if err != nil {
		return check.Report{}, err
	}
	return check.Deployed(ctx, cfg, f.function, policy)
}

func printCheckReport(out io.Writer, report check.Report) {
	for _, f := range report.Findings {
		fmt.Fprintf(out, "%s: %s: %s [%s]\n    %s\n    Fix: %s\n\n",
			text.Line(f.Place), f.Severity, text.Line(f.Problem), f.Rule, text.Line(f.Consequence), text.Line(f.Fix))
	}
	attempts := map[string]string{"environment": "SQSKIT_MAX_ATTEMPTS", "flag": "--attempts", "default": "the default"}
	backoff := map[string]string{"environment": "SQSKIT_BACKOFF", "flag": "--backoff", "default": "the default backoff"}
	for _, f := range report.Functions {
		fmt.Fprintf(out, "Checked %s, assuming %d attempts (%s) and %s.\n", text.Line(f.Name), f.Attempts, attempts[f.AttemptsFrom], backoff[f.BackoffFrom])
	}
	if len(report.Findings) == 0 {
		fmt.Fprintln(out, "No findings.")
	}
}

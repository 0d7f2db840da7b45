package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/spf13/pflag"

	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

// awsFlags are the connection flags of the AWS CLI. Whatever they leave unset
// comes from the environment and the shared config files.
type awsFlags struct {
	profile, region, endpoint string
}

func (f *awsFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.profile, "profile", "", "AWS profile (default $AWS_PROFILE)")
	flags.StringVar(&f.region, "region", "", "AWS region (default $AWS_REGION, or the profile's)")
	flags.StringVar(&f.endpoint, "endpoint-url", "", "endpoint for every AWS service (default $AWS_ENDPOINT_URL)")
}

func (f *awsFlags) load(ctx context.Context) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(f.profile),
		config.WithRegion(f.region),
		config.WithBaseEndpoint(f.endpoint),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			o.TokenProvider = func() (string, error) { return askMFACode(aws.ToString(o.SerialNumber)) }
		}))
	if err != nil {
		return cfg, fmt.Errorf("load AWS settings: %w", err)
	}
	return cfg, nil
}

// askMFACode prompts on standard error. The SDK's own prompt would spoil --json.
func askMFACode(device string) (code string, _ error) {
	fmt.Fprintf(os.Stderr, "MFA code for %s: ", text.Line(device))
	if _, err := fmt.Fscanln(os.Stdin, &code); err != nil {
		return "", fmt.Errorf("the profile needs an MFA code on standard input: %w", err)
	}
	return code, nil
}

// printJSON writes what --json asks for.
func printJSON[T any](w io.Writer, v T) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(w, ops.Printable(string(data)))
	}
	return err
}

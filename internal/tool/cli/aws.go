package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/pflag"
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
		config.WithBaseEndpoint(f.endpoint))
	if err != nil {
		return cfg, fmt.Errorf("load AWS settings: %w", err)
	}
	return cfg, nil
}

// printJSON writes what --json asks for.
func printJSON[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

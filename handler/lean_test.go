package handler

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

func TestTheKeptEndpointFollowsTheAccount(t *testing.T) {
	resolver := &lastEndpoint{rules: dynamodb.NewDefaultEndpointResolverV2()}
	for _, account := range []string{"111111111111", "111111111111", "222222222222"} {
		got, err := resolver.ResolveEndpoint(t.Context(), dynamodb.EndpointParameters{
			Region: new("us-east-1"), AccountId: &account, AccountIdEndpointMode: new("preferred"),
		})
		if want := account + ".ddb.us-east-1.amazonaws.com"; got.URI.Host != want || err != nil {
			t.Errorf("got %s, %v; want %s", got.URI.Host, err, want)
		}
	}
}

package memqueue

import (
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
)

// eachEntry applies the rules of a batch call: a fault in its ids fails the
// call, and a fault in one entry fails only that entry.
func eachEntry[E, R any](entries []E, id func(E) *string, do func(E) (R, error)) ([]R, []types.BatchResultErrorEntry, error) {
	if len(entries) == 0 {
		return nil, nil, &types.EmptyBatchRequest{Message: aws.String("There should be at least one entry in the request.")}
	}
	if len(entries) > MaxBatch {
		return nil, nil, &types.TooManyEntriesInBatchRequest{Message: aws.String("Maximum number of entries per request are 10.")}
	}
	seen := map[string]bool{}
	for _, e := range entries {
		name := aws.ToString(id(e))
		if len(name) > 80 || !plainName.MatchString(name) {
			return nil, nil, &types.InvalidBatchEntryId{Message: aws.String("A batch entry id must be 1 to 80 letters, digits, hyphens and underscores.")}
		}
		if seen[name] {
			return nil, nil, &types.BatchEntryIdsNotDistinct{Message: aws.String("Id " + name + " repeated.")}
		}
		seen[name] = true
	}

	var done []R
	var failed []types.BatchResultErrorEntry
	for _, e := range entries {
		result, err := do(e)
		if fault, ok := errors.AsType[smithy.APIError](err); ok {
			failed = append(failed, types.BatchResultErrorEntry{
				Id: id(e), Code: aws.String(fault.ErrorCode()), Message: aws.String(fault.ErrorMessage()), SenderFault: true,
			})
			continue
		}
		done = append(done, result)
	}
	return done, failed, nil
}

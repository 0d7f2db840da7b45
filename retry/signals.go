package retry

import (
	"net/http"
	"slices"
	"strings"
)

// This file has the tables: what AWS and other services say, and what it means.

// awsCodes gives the class of AWS error codes, without the suffix "Exception".
// Most come with a 400 or a 403, whatever their class.
var awsCodes = map[Class][]string{
	Throttled: {
		"Throttling", "Throttled", "RequestThrottled", "TooManyRequests", "SlowDown", "EC2Throttled",
		"ProvisionedThroughputExceeded", "RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceeded",
		"OverLimit", "ServiceQuotaExceeded", "TransactionInProgress", "PriorRequestNotComplete",
		"KmsThrottled", "KMSThrottling", "ModelNotReady",
	},
	Transient: {
		"ExpiredToken", "RequestExpired", "RequestTimeTooSkewed", // the next call is signed afresh
		"RequestTimeout", "TransactionConflict", "ReplicatedWriteConflict", "ModelTimeout", "ModelError",
	},
	Auth: {
		"AccessDenied", "KmsAccessDenied", "AuthorizationError", "AuthFailure", "NotAuthorized", "UnauthorizedOperation",
		"UnrecognizedClient", "InvalidClientTokenId", "InvalidAccessKeyId",
		"InvalidSignature", "SignatureDoesNotMatch", "MissingAuthenticationToken",
	},
	Permanent: {
		"Validation", "ValidationError", "Serialization", "InvalidParameter", "InvalidParameterValue",
		"InvalidParameterCombination", "InvalidArgument", "MissingParameter", "InvalidMessageContents",
	},
}

// awsClass classifies an AWS error by its code and message, or returns "".
func awsClass(code, message string) Class {
	if strings.Contains(message, "Signature expired") || strings.Contains(message, "Signature not yet current") {
		return Transient // the code is the same as for a wrong key
	}
	code = code[strings.LastIndexByte(code, '.')+1:] // SQS has codes like KMS.ThrottlingException
	for class, codes := range awsCodes {
		if slices.Contains(codes, strings.TrimSuffix(code, "Exception")) {
			return class
		}
	}
	return ""
}

func statusClass(status int) Class {
	switch status {
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusUnauthorized, http.StatusForbidden:
		return Auth
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly:
		return Transient
	}
	if status/100 == 4 {
		return Permanent
	}
	return Transient
}

// class classifies a response. The first case that applies holds.
func (r reply) class() Class {
	usual := statusClass(r.status)
	retried := usual == Transient || usual == Throttled
	shouldRetry := strings.ToLower(r.get("Stripe-Should-Retry"))
	_, statesWait := r.statedWait()
	rateLimited := statesWait || slices.ContainsFunc(r.limits(), limit.spent) || r.says(googleLimit, googleUserLimit, gitHubSecondaryLimit)

	switch {
	case shouldRetry == "false" && retried:
		return Permanent
	case shouldRetry == "true" && !retried:
		return Transient
	case r.status == http.StatusTooManyRequests && r.says(openAINoCredit):
		return Permanent
	case r.status == http.StatusForbidden && rateLimited:
		return Throttled
	}
	return usual
}

// What a body may say.
const (
	googleLimit          = `"rateLimitExceeded"`
	googleUserLimit      = `"userRateLimitExceeded"`
	gitHubSecondaryLimit = "secondary rate limit"
	openAINoCredit       = `"insufficient_quota"`
)

// millisecondHeaders state a wait, more exactly than Retry-After.
var millisecondHeaders = []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"}

// limitHeaders say what remains of a rate limit, and when it resets. Of a
// limit's reset headers, the first that is present holds.
var limitHeaders = []struct {
	remaining string
	resets    []string
}{
	{"X-RateLimit-Remaining", []string{"X-RateLimit-Reset-After", "X-RateLimit-Reset"}}, // Discord, GitHub
	{"X-Rate-Limit-Remaining", []string{"X-Rate-Limit-Reset"}},
	{"RateLimit-Remaining", []string{"RateLimit-Reset"}},                       // early IETF drafts
	{"X-RateLimit-Remaining-Requests", []string{"X-RateLimit-Reset-Requests"}}, // OpenAI
	{"X-RateLimit-Remaining-Tokens", []string{"X-RateLimit-Reset-Tokens"}},
}

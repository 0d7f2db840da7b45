package retry

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
)

// The AWS SDK's errors have these methods, so it need not be imported.
type (
	codedError interface {
		error
		ErrorCode() string
	}
	responseError interface {
		error
		HTTPStatusCode() int
	}
)

func detect(err error) Class {
	status := 0
	if resp, ok := errors.AsType[responseError](err); ok {
		status = resp.HTTPStatusCode()
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		if class := codeClass(coded.ErrorCode()); class != "" {
			return class
		}
		if status == http.StatusBadRequest {
			return Transient // AWS answers 400 for passing conflicts too
		}
	}
	if status != 0 {
		return statusClass(status)
	}
	if _, network := errors.AsType[*net.OpError](err); !network && errors.Is(err, context.DeadlineExceeded) {
		return Timeout
	}
	return Transient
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

// codeClass classifies an AWS error code, or returns "".
func codeClass(code string) Class {
	code = code[strings.LastIndexByte(code, '.')+1:] // SQS has codes like KMS.ThrottlingException
	switch strings.TrimSuffix(code, "Exception") {
	case "Throttling", "Throttled", "RequestThrottled", "TooManyRequests", "SlowDown",
		"ProvisionedThroughputExceeded", "RequestLimitExceeded", "BandwidthLimitExceeded",
		"LimitExceeded", "TransactionInProgress", "PriorRequestNotComplete", "EC2Throttled", "KmsThrottled":
		return Throttled
	case "AccessDenied", "KmsAccessDenied", "AuthorizationError", "NotAuthorized", "UnauthorizedOperation",
		"UnrecognizedClient", "InvalidClientTokenId", "InvalidAccessKeyId", "ExpiredToken",
		"InvalidSignature", "SignatureDoesNotMatch", "MissingAuthenticationToken":
		return Auth
	case "Validation", "ValidationError", "Serialization", "InvalidParameter", "InvalidParameterValue",
		"InvalidParameterCombination", "InvalidArgument", "MissingParameter", "InvalidMessageContents":
		return Permanent
	case "RequestTimeTooSkewed": // a 403 that the SDK mends by correcting its clock
		return Transient
	}
	return ""
}

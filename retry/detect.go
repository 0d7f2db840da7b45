package retry

import (
	"context"
	"errors"
	"net"
	"net/http"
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
	resp, answered := errors.AsType[responseError](err)
	if coded, ok := errors.AsType[codedError](err); ok {
		if class := awsClass(coded.ErrorCode(), coded.Error()); class != "" {
			return class
		}
		if answered && resp.HTTPStatusCode() == http.StatusBadRequest {
			return Transient // AWS answers 400 for passing conflicts too
		}
	}
	if own, ok := resp.(statusError); ok {
		return own.class
	}
	if answered && resp.HTTPStatusCode() != 0 {
		return statusClass(resp.HTTPStatusCode())
	}
	if _, network := errors.AsType[*net.OpError](err); !network && errors.Is(err, context.DeadlineExceeded) {
		return Timeout
	}
	return Transient
}

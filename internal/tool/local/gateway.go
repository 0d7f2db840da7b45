package local

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"

	minidyn "github.com/truora/minidyn/server"

	"github.com/sqskit/sqskit/internal/sim/memqueue"
	"github.com/sqskit/sqskit/internal/sim/memtable"
)

// Endpoints are the URLs of servers, such as LocalStack, to use in place of
// the embedded ones. They must take any credentials.
type Endpoints struct {
	Default       string // for every service not named below
	SQS, DynamoDB string
}

var awsHost = regexp.MustCompile(`(?i)(^|\.)(amazonaws\.[a-z.]+|aws\.?)$`)

// gateway returns the stack's one endpoint, which sends each call on to its service.
func (e Endpoints) gateway() (http.Handler, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 100
	var err error
	pick := func(endpoint string, embedded http.Handler) http.Handler {
		switch u, bad := url.Parse(endpoint); {
		case endpoint == "":
		case bad != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
			err = fmt.Errorf("the endpoint %q is not a URL such as http://localhost:4566", endpoint)
		case awsHost.MatchString(u.Hostname()):
			err = fmt.Errorf("the endpoint %s is AWS itself, and a local run uses only local servers", endpoint)
		default:
			return &httputil.ReverseProxy{
				Transport: transport,
				Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(u) },
				ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
					refuse(w, http.StatusBadGateway, fmt.Sprintf("%s did not answer: %v", endpoint, err))
				},
			}
		}
		return embedded
	}
	queues := pick(cmp.Or(e.SQS, e.Default), memqueue.New(rand.Uint64()))
	tables := pick(cmp.Or(e.DynamoDB, e.Default), memtable.New(minidyn.NewServer()))
	others := pick(e.Default, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotImplemented, "sqskit run has only SQS and DynamoDB; for other services, give it an endpoint")
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch target := r.Header.Get("X-Amz-Target"); {
		case strings.HasPrefix(target, "AmazonSQS."):
			queues.ServeHTTP(w, r)
		case strings.HasPrefix(target, "DynamoDB_"):
			tables.ServeHTTP(w, r)
		default:
			others.ServeHTTP(w, r)
		}
	}), err
}

// refuse answers in the form in which AWS's JSON services report errors.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"__type": "ServiceUnavailable", "message": message})
}

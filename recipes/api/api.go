// Package api stands for the client of whatever the recipes call.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"os"

	"github.com/sqskit/sqskit/retry"
)

// Post sends v to $API_URL, under an idempotency key.
func Post[T any](ctx context.Context, path, key string, v T) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("API_URL")+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err // retried with backoff
	}
	defer resp.Body.Close()
	return retry.FromResponse(resp) // 2xx is done; 429 and 5xx are retried; 400 is not
}

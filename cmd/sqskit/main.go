// Command sqskit runs, checks and operates Lambda functions that consume SQS.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sqskit/sqskit/internal/tool/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

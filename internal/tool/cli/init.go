package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	_ "github.com/sqskit/sqskit" // sets scaffold.Library
	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/internal/tool/scaffold"
)

func initCommand() *cobra.Command {
	var o scaffold.Options
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Start a project with one function, its test and its deployment",
		Long: `Start a project in DIR: one function, its test, sample messages, a SAM template
or Terraform configuration with its alarms, and a copy of the library to build with.
No file is overwritten.`,
		Example: `  sqskit init shop
  sqskit init shop --module example.com/team/shop --terraform`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder for the project, as in: sqskit init shop")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := scaffold.Write(args[0], o); err != nil {
				return err
			}
			next := "  sqskit run orders functions/orders/messages.jsonl\n  sqskit check\n"
			if o.Terraform {
				next = "  sqskit run ./functions/orders functions/orders/messages.jsonl\n\nIts README.md says how to plan, check and deploy it.\n"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Created a project in %s. In that folder, try:\n\n  go test ./...\n%s", text.Line(args[0]), next)
			return nil
		},
	}
	cmd.Flags().StringVar(&o.Module, "module", scaffold.DefaultModule, "the Go module's `name`")
	cmd.Flags().BoolVar(&o.Terraform, "terraform", false, "deploy with Terraform or OpenTofu, not SAM")
	return cmd
}

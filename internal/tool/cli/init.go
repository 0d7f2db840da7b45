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
	return &cobra.Command{
		Use:   "init DIR",
		Short: "Start a project with one function, its test and a template",
		Long: `Start a project in DIR: one function, its test, sample messages, a SAM template
with its alarms, and a copy of the library to build with.
No file is overwritten.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder for the project, as in: sqskit init shop")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := scaffold.Write(args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), `Created a project in %s. In that folder, try:

  go test ./...
  sqskit run orders functions/orders/messages.jsonl
  sqskit check
`, text.Line(args[0]))
			return nil
		},
	}
}

package main

import "github.com/spf13/cobra"

func reviewCommand() *cobra.Command { return &cobra.Command{Use: "review"} }

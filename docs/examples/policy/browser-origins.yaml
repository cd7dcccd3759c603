# A browser, configured as "chrome" (chrome-devtools-mcp), that a script may send only to given origins.
#   mcpx run check.ts --policy browser-origins.yaml --policy-var origins=https://shop.example,https://docs.example
# Policy sees calls, not what a page does next: a link or a redirect can still lead elsewhere.
# To stop that too, give the browser a proxy or --host-resolver-rules.
version: 1
default: deny
rules:
  - name: look-and-click
    tools:
      [chrome.new_page, chrome.navigate_page, chrome.list_pages, chrome.select_page, chrome.close_page,
       chrome.take_snapshot, chrome.take_screenshot, chrome.wait_for, chrome.click, chrome.fill, chrome.hover]
    effect: allow
  - name: given-origins
    tools: ["chrome.*"]
    # The slash keeps out https://shop.example.evil.test and https://shop.example@evil.test.
    when: has(args.url) && !vars.origins.split(",").exists(o, args.url == o || args.url.startsWith(o + "/"))
    effect: deny
    reason: That origin is not one of those given.
  - name: no-scripts-or-files
    tools: ["chrome.*"]
    when: has(args.initScript) || has(args.filePath)
    effect: deny

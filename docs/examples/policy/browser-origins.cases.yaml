version: 1
vars: {origins: "https://shop.example,https://docs.example"}
cases:
  - {tool: chrome.new_page, args: {url: "https://docs.example"}, expect: allow}
  - {tool: chrome.navigate_page, args: {url: "https://shop.example/cart"}, expect: allow}
  - {tool: chrome.navigate_page, args: {type: back}, expect: allow}
  - {tool: chrome.new_page, args: {url: "https://shop.example.evil.test/"}, expect: deny, rule: given-origins}
  - {tool: chrome.new_page, args: {url: "https://shop.example@evil.test/"}, expect: deny, rule: given-origins}
  - {tool: chrome.new_page, args: {url: "file:///etc/passwd"}, expect: deny, rule: given-origins}
  - {tool: chrome.navigate_page, args: {type: reload, initScript: "location = 1"}, expect: deny, rule: no-scripts-or-files}
  - {tool: chrome.evaluate_script, expect: deny}

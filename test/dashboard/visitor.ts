// A page in a browser, and the ways in which tests look at it.

export async function visitor(browser, options) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(90_000);
  const [errors, hosts] = [[], new Set()];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && errors.push(message.text()));
  page.on("request", (request) => hosts.add(new URL(request.url()).hostname));
  const find = (where, text) => page.locator(where, { hasText: text }).first();
  return {
    page,
    errors,
    hosts,
    sees: (where, text) => find(where, text).waitFor(),
    count: (selector) => page.locator(selector).count(),
    texts: (selector) => page.locator(selector).allTextContents(),
    focused: () => page.evaluate("document.activeElement.textContent"),
    type: async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    },
    /** Whether its first line is on the screen with nothing over it. */
    isInView: (where, text) =>
      find(where, text).evaluate((element) => {
        const { left, top } = element.getClientRects()[0];
        return element.contains(element.ownerDocument.elementFromPoint(left + 8, top + 8));
      }),
  };
}

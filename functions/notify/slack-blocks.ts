// Slack refuses a header over 150 characters, a section over 3,000, and blocks of about 13,000 in all.
const HEADER_LIMIT = 150;
const LINE_LIMIT = 280;
export const PARAGRAPH_LIMIT = 1200;
export const ITEMS_LISTED = 10;

interface Content {
  title: string;
  items: string[];
  paragraphs: string[];
  footer: string[];
}

/** Text from a job goes only into `plain_text`, where Slack reads no mention, link or markup. */
export function slackBlocks({ title, items, paragraphs, footer }: Content): object {
  const header = literal(title, HEADER_LIMIT);
  const listed = items.slice(0, ITEMS_LISTED).map((item) => literal(item, LINE_LIMIT));
  if (items.length > ITEMS_LISTED) listed.push(`and ${items.length - ITEMS_LISTED} more`);
  const sections = [listed.join("\n"), ...paragraphs.map((text) => literal(text, PARAGRAPH_LIMIT))];
  return {
    text: header,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "header", text: plain(header) },
      // Slack refuses an empty text.
      ...sections.filter(Boolean).map((text) => ({ type: "section", text: plain(text) })),
      { type: "context", elements: footer.map((text) => plain(literal(text, LINE_LIMIT))) },
    ],
  };
}

const plain = (text: string) => ({ type: "plain_text", text, emoji: false });

/** One line with Slack's three control characters escaped, cut between characters and never inside an escape. */
function literal(text: string, limit: number): string {
  const escaped = text
    .replace(/[\s\p{Cc}\p{Cs}\p{Bidi_Control}]+/gu, " ")
    .trim()
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
  return escaped.length <= limit ? escaped : `${escaped.slice(0, limit - 1).replace(/(&[a-z]*|\p{Cs})$/u, "")}…`;
}

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { incidentFile } from '../../lib/recovery/records.ts';
import { appendStatusLine } from '../../lib/task/status-log.ts';
import { noteEvents } from '../../lib/task/timeline.ts';
import { readReport, tellStories } from '../../lib/views/report.ts';
import { renderPage } from '../../lib/views/report-html.ts';
import { scratchTask } from '../support/custody.ts';

const ODD = `</p></title><script>document.title='ran'</script><img src=x onerror="document.title='ran'">&amp;`;

test('each incident is told from its own instruction and rings', () => {
  const events = [
    { kind: 'instruction', record: '001.msg' },
    { kind: 'ring', result: 'rang' },
    { kind: 'instruction', record: '002.msg' },
    { kind: 'ring', result: 'rang' },
    { kind: 'instruction', record: '003.msg' },
    { kind: 'incident', incident: 'a' },
    { kind: 'outcome', result: 'retry-eligible', incident: 'a' },
    { kind: 'ring', result: 'skipped' },
    { kind: 'incident', incident: 'b' },
  ].map((event, at) => ({ ...event, text: 'any words', at: `${at}` }));
  const stories = tellStories('one', events, () => '002.msg');
  assert.deepEqual(
    stories.map(({ outcome, events: told }) => [outcome, told.map(({ at }) => at).join('')]),
    [
      ['retry-eligible', '2356'],
      ['open', '278'],
    ],
  );
});

test('in a browser the page draws a timeline, loads nothing, and shows markup as text', async (t) => {
  const { context } = scratchTask(t);
  const executablePath = await context.programs.find('chromium', process.env.PATH);
  const opened = {
    id: ODD.replaceAll('/', ''),
    generation: 'g',
    record: '001.msg',
    task: 'one',
    openedAt: '',
    trigger: '',
  };
  incidentFile(context, 'one', opened.id).write({ version: 1, ...opened });
  appendStatusLine(context, 'one', `blocked: ${ODD}`);
  noteEvents(context, 'one', { kind: 'instruction', text: `001.msg: ${ODD}` }, { kind: 'ring', text: ODD });
  const steps = { incident: ODD, check: `binding: yes, ${ODD}`, phase: 'reserved', outcome: `"><b>x ${ODD}` };
  noteEvents(
    context,
    'one',
    ...Object.entries(steps).map(([kind, text]) => ({ kind, text, incident: opened.id })),
  );
  const path = join(context.cwd, 'report.html');
  writeFileSync(path, renderPage(await readReport(context)));

  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath, env: context.env });
  t.after(() => browser.close());
  // The page has to be safe by its escaping alone.
  const page = await browser.newPage({ bypassCSP: true, offline: true });
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(path).href);

  assert.equal(await page.title(), '1 task, 1 needs you · fm-custody');
  assert.deepEqual(requests, [page.url()]);
  assert.equal(await page.locator('script, img').count(), 0);
  assert.equal(await page.locator('.why p').first().innerText(), `blocked: ${ODD}`);
  assert.equal(await page.locator('li p').first().innerText(), `001.msg: ${ODD}`);
  assert.deepEqual(await page.locator('.span b').allInnerTexts(), ['waiting', 'checking', 'relaunching']);
  await page.getByText('1 check passed').click();
  assert.ok(await page.getByText(steps.check).isVisible());
  await page.setViewportSize({ width: 360, height: 640 });
  assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360);
});

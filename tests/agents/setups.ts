// What points each agent at the scripted model: files in the scratch HOME, and variables.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../lib/system/text.ts';

const WEDGE = readFileSync(join(import.meta.dirname, 'wedge.mjs'), 'utf8');

const providers = (url) => ({
  scripted: {
    baseUrl: `${url}/v1`,
    api: 'openai-completions',
    apiKey: 'dummy',
    models: [{ id: 'm1' }, { id: 'm2', reasoning: true }],
  },
});

const pi = ({ url }) => ({
  files: {
    '.pi/agent/models.json': { providers: providers(url) },
    '.pi/agent/settings.json': { defaultProvider: 'scripted', defaultModel: 'm1' },
    '.pi/agent/extensions/wedge.ts': WEDGE,
  },
  env: { PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1', PI_TELEMETRY: '0' },
});

const piNext = (place) => ({ ...pi(place), needs: ['node'] });

const omp = ({ url }) => ({
  needs: ['bun'],
  files: {
    '.omp/agent/models.yml': { providers: providers(url) },
    '.omp/agent/config.yml': {
      modelRoles: { default: 'scripted/m1' },
      startup: { checkUpdate: false, setupWizard: false },
      marketplace: { autoUpdate: 'off' },
      dev: { autoqa: false },
    },
    '.omp/agent/extensions/wedge.ts': WEDGE,
  },
});

const claude = ({ url, trusted }) => ({
  files: {
    '.claude.json': {
      hasCompletedOnboarding: true,
      hasSeenAutoDefaultNudge: true,
      projects: { [trusted]: { hasTrustDialogAccepted: true } },
    },
    '.claude/settings.json': {
      env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: 'dummy' },
      skipDangerousModePermissionPrompt: true,
    },
  },
  // Root may skip the permission prompts only in a sandbox, which run.sh provides.
  env: { IS_SANDBOX: '1', DISABLE_AUTOUPDATER: '1', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
});

const codex = ({ url, trusted }) => ({
  files: {
    '.codex/config.toml': `model = "m1"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = { name = "scripted", base_url = "${url}/v1", wire_api = "responses", env_key = "DUMMY_KEY" }
projects."${trusted}".trust_level = "trusted"
`,
  },
  env: { DUMMY_KEY: 'dummy' },
});

// A user's plugin that holds every prompt of the one process for which ~/wedge.<pid> exists.
const HOLD_PROMPTS = `import { existsSync } from 'node:fs';
export const Wedge = async () => ({
  'chat.message': () => new Promise((go) => existsSync(process.env.HOME + '/wedge.' + process.pid) || go()),
});`;

const opencode = ({ url }) => ({
  files: {
    '.config/opencode/plugins/wedge.js': HOLD_PROMPTS,
    '.config/opencode/opencode.json': {
      $schema: 'https://opencode.ai/config.json',
      autoupdate: false,
      share: 'disabled',
      model: 'scripted/m1',
      enabled_providers: ['scripted'],
      provider: {
        scripted: {
          npm: '@ai-sdk/openai-compatible',
          options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
          models: { m1: {}, m2: {} },
        },
      },
    },
  },
  env: {
    OPENCODE_DISABLE_MODELS_FETCH: '1',
    OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
    npm_config_offline: 'true',
  },
});

const grok = ({ url }) => ({
  files: {
    '.grok/config.toml': `cli.auto_update = false
models.default = "m1"
model.m1 = { model = "m1", base_url = "${url}/v1", api_key = "dummy", api_backend = "chat_completions" }
model.m2 = { model = "m2", base_url = "${url}/v1", api_key = "dummy", api_backend = "chat_completions" }
`,
  },
});

const kimi = ({ url, trusted }) => ({
  needs: ['node'],
  files: {
    [`.kimi-code/workspace-trust/wd_project_${sha256(trusted).slice(0, 12)}`]: {
      root: trusted,
      trustedAt: 1,
    },
    '.kimi-code/config.toml': `default_model = "m1"
providers.scripted = { type = "openai", base_url = "${url}/v1", api_key = "dummy" }
models.m1 = { provider = "scripted", model = "m1", max_context_size = 200000 }
models.m2 = { provider = "scripted", model = "m2", max_context_size = 200000 }
`,
  },
  env: { KIMI_CODE_NO_AUTO_UPDATE: '1', KIMI_DISABLE_TELEMETRY: '1' },
});

export const SETUPS = { claude, codex, grok, kimi, omp, opencode, pi, 'pi-next': piNext };

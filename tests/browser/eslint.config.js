// Run from the repository's root, so that it covers every script in it: npm run lint.
import js from '@eslint/js';
import globals from 'globals';

export default [
  {ignores: ['build/', 'build-*/', '.cache/']},
  js.configs.recommended,
  {
    rules: {
      'eqeqeq': 'error',
      'no-eval': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'no-restricted-properties': ['error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => (
          {property, message: 'Names in a profile are untrusted and must stay text.'})),
      ],
    },
  },
  {files: ['userspace/**', 'tests/browser/**', 'tests/dashboards/**'], languageOptions: {globals: globals.browser}},
  {ignores: ['userspace/**'], languageOptions: {globals: globals.node}},
];

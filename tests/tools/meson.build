test('tool', python,
  args: ['-B', files('tool_test.py'), tool, conformance, meson.project_build_root() / 'src/tools/bench'],
  env: driver_environment, depends: driver, timeout: 900)

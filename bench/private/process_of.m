function process = process_of (service)
  process = jsondecode (shell (['parhive ' service ' status --json'])).process;
end

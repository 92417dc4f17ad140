function file = tool (name)
  % What `make bench` has installed or built.
  file = make_absolute_filename (fullfile ('build', 'bench', name));
end

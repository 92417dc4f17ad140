function tf = names_toolbox (name)
  tf = ischar (name) && any (strcmpi (name, {"parallel", "distcomp"}));
end

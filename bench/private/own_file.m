function file = own_file (name)
  file = fullfile (fileparts (fileparts (mfilename ('fullpath'))), name);
end

function amount = megabytes (file, name)
  found = regexp (fileread (file), [name ':\s*(\d+)'], 'tokens', 'once');
  amount = str2double (found{1}) * 1024 / 1e6;
end

function write_text (file, text)
  [~, ~] = mkdir (fileparts (file));
  fid = fopen (file, "w");
  fwrite (fid, text);
  fclose (fid);
end

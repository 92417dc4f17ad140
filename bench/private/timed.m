function seconds = timed (work, expected)
  began = tic ();
  result = work ();
  seconds = toc (began);
  assert (isequal (result, expected));
end

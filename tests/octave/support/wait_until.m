function wait_until (condition)
  began = tic ();
  while (~condition ())
    assert (toc (began) < 60, "gave up waiting for %s", func2str (condition));
    pause (0.01);
  end
end
